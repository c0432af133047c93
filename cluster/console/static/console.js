// Every page works without this script. It keeps the parts marked data-live up
// to date, and shows a form's error beside the form, so that no input is lost.
"use strict";

const interval = 2000;

async function load(url, options) {
  const response = await fetch(url, options);
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

function failureOf({ response, page }) {
  return page.getElementById("failure")?.textContent ?? `The node answered ${response.status}.`;
}

// inUse reports whether replacing a part would take something from the visitor.
function inUse(part) {
  const selection = getSelection();
  return part.querySelector(":focus, .form-error") || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

function update(part, fresh) {
  if (!fresh || part.isEqualNode(fresh) || inUse(part)) return;
  const scrolled = (root) => [root, ...root.querySelectorAll(".scroll")];
  const offsets = scrolled(part).map((element) => element.scrollLeft);
  part.replaceWith(fresh);
  scrolled(fresh).forEach((element, i) => (element.scrollLeft = offsets[i] ?? 0));
}

// refresh waits longer after a slow answer, so that a page never loads the node much.
async function refresh() {
  const began = performance.now();
  if (!document.hidden && document.querySelectorAll("[data-live]").length > 1) {
    let problem = "";
    try {
      const answer = await load(location.href);
      if (answer.response.ok) {
        for (const part of document.querySelectorAll("[data-live]")) update(part, answer.page.getElementById(part.id));
      } else {
        problem = failureOf(answer);
      }
    } catch {
      problem = "The node does not answer, so this page is out of date.";
    }
    Object.assign(document.getElementById("offline"), { textContent: problem, hidden: !problem });
  }
  setTimeout(refresh, Math.min(Math.max(interval, 50 * (performance.now() - began)), 10 * interval));
}

function showError(form, text) {
  const error = Object.assign(document.createElement("p"), { className: "message bad form-error", role: "alert", textContent: text });
  form.after(error);
  if (form.closest("[data-live]")) setTimeout(() => error.remove(), 10 * interval);
}

async function submit(event) {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  document.querySelector(".form-error")?.remove();
  const data = new FormData(form, event.submitter);
  form.ariaBusy = "true";
  try {
    const answer = await load(form.action, { method: "POST", body: form.enctype === "multipart/form-data" ? data : new URLSearchParams(data) });
    if (!answer.response.ok) return showError(form, failureOf(answer));
    if (answer.response.url !== location.href) history.pushState(null, "", answer.response.url);
    document.title = answer.page.title;
    document.body.replaceWith(answer.page.body);
    (document.querySelector("#query textarea") ?? document.getElementById("main")).focus();
  } catch {
    showError(form, "The node does not answer. The change may or may not have been made.");
  } finally {
    form.ariaBusy = null;
  }
}

addEventListener("submit", submit);
addEventListener("popstate", () => location.hash || location.reload());
setTimeout(refresh, interval);
