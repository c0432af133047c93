package console

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// maxUpload allows for the largest descriptor, as the preview's form sends it.
const maxUpload = 2 * descriptor.MaxSize

// An upload is a descriptor with its files. The preview's form carries it, so
// that what is deployed is what was previewed, and the node keeps nothing.
type upload struct {
	File      string
	Files     map[string][]byte
	Variables map[string]string
}

func readUpload(v *visit) (u upload, err error) {
	if previewed := v.FormValue("previewed"); previewed != "" {
		err = json.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(previewed))).Decode(&u)
		return u, err
	}
	u = upload{Files: map[string][]byte{}, Variables: map[string]string{}}
	for _, header := range slices.Concat(v.MultipartForm.File["files"], v.MultipartForm.File["descriptor"]) {
		file, err := header.Open()
		if err != nil {
			return u, err
		}
		u.File = path.Base(header.Filename)
		u.Files[u.File], err = io.ReadAll(file)
		if err = cmp.Or(err, file.Close()); err != nil {
			return u, err
		}
	}
	if len(v.MultipartForm.File["descriptor"]) != 1 {
		return u, space.ErrInvalid.Errorf("Choose a descriptor.")
	}
	for _, line := range lines(v.FormValue("set")) {
		name, value, ok := strings.Cut(line, "=")
		if u.Variables[name] = value; !ok {
			return u, space.ErrInvalid.Errorf("A variable is NAME=VALUE, not %.60q.", line)
		}
	}
	return u, nil
}

// deploy previews an upload, or deploys one that was previewed.
func (c *console) deploy(v *visit) error {
	if grants := v.token.Grants; !grants.Deploy && !grants.Admin { // before the upload is read and loaded
		return space.ErrDenied.Errorf("token %q lacks the deploy grant", v.token.Name)
	} else if err := v.ParseMultipartForm(maxUpload); err != nil {
		return space.ErrInvalid.Errorf("The upload cannot be read (the limit is 16 MiB): %v.", err)
	}
	u, err := readUpload(v)
	if err != nil {
		return err
	}
	uploaded, err := descriptor.FS(u.Files)
	if err != nil {
		return err
	}
	plan, err := c.Loader.Load(descriptor.Source{Files: uploaded, File: u.File, Variables: u.Variables})
	if err != nil {
		return err
	} else if v.FormValue("previewed") == "" {
		return preview(v, u, plan)
	} else if _, err := grid.Deploy(v.ctx, v.space, plan); err != nil {
		return err
	}
	return v.done(deploymentPath(plan.Name), "Deployed %s.", plan.Name)
}

func preview(v *visit, u upload, plan *grid.Plan) error {
	changes, previewErr := grid.Preview(v.ctx, v.space, plan)
	encoded, encodeErr := json.Marshal(u)
	if err := cmp.Or(previewErr, encodeErr); err != nil {
		return err
	}
	return v.render("preview", "Deploy "+plan.Name, struct {
		Changes      []grid.Change
		Files, Notes []string
		Upload       string
	}{changes, slices.Sorted(maps.Keys(u.Files)), plan.Notes, base64.StdEncoding.EncodeToString(encoded)})
}
