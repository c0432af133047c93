// Package confine keeps a host's programs from reading its secrets: some files,
// and the memory and environment of other processes. It is not a sandbox.
package confine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Policy says which files programs cannot read. A nil one confines nothing.
type Policy struct {
	// private are the hidden files and folders, and above the folders that lead
	// to them.
	private, above []place

	mu sync.Mutex
	// rules allow what was beside the private files at the time built.
	rules *os.File
	built time.Time
}

// A place has a file's identity as well as its path, so that renaming one
// uncovers nothing.
type place struct {
	path string
	info fs.FileInfo
}

// New returns the policy that hides these files and folders, less those that do
// not exist. It returns nil if the system cannot confine programs.
func New(private ...string) *Policy {
	if !supported() {
		return nil
	}
	p, folders := new(Policy), []string{"/"}
	for _, path := range private {
		if at, ok := find(path); ok {
			p.private = append(p.private, at)
			for dir := filepath.Dir(at.path); dir != "/"; dir = filepath.Dir(dir) {
				folders = append(folders, dir)
			}
		}
	}
	slices.Sort(folders)
	for _, dir := range slices.Compact(folders) {
		hidden := slices.ContainsFunc(p.private, func(at place) bool { return strings.HasPrefix(dir+"/", at.path+"/") })
		if at, ok := find(dir); ok && !hidden {
			p.above = append(p.above, at)
		}
	}
	return p
}

func find(path string) (at place, ok bool) {
	if path == "" {
		return at, false
	}
	path, err := filepath.Abs(path)
	if err == nil {
		at.path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		at.info, err = os.Stat(at.path)
	}
	return at, err == nil
}

func among(places []place, at place) bool {
	return slices.ContainsFunc(places, func(other place) bool { return at.path == other.path || os.SameFile(at.info, other.info) })
}

// Splits reports whether a folder has something private under it. A program
// cannot read what appears directly in such a folder after it has started.
func (p *Policy) Splits(dir string) bool {
	at, ok := find(dir)
	return p != nil && ok && among(p.above, at)
}

// symptoms are how programs report what a policy denies. A move fails as if it
// were to another device, and SQLite gives no cause.
var symptoms = regexp.MustCompile(`(?i)permission denied|AccessDenied|cross-device link|unable to open database`)

// Explain adds the policy's limits to a program's error, if they may be its cause.
func (p *Policy) Explain(err error) error {
	if p == nil || len(p.private) == 0 || err == nil || !symptoms.MatchString(err.Error()) {
		return err
	}
	var folders []string
	for _, at := range p.private {
		folders = append(folders, filepath.Dir(at.path))
	}
	slices.Sort(folders)
	return fmt.Errorf("%w (programs cannot read a node's data or keys, nor what is new directly in %s or a folder above: "+
		"use a subfolder that exists, or start the host with --unconfined)", err, strings.Join(slices.Compact(folders), ", "))
}

// Close frees what the policy holds.
func (p *Policy) Close() {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.forget()
	}
}

func (p *Policy) forget() {
	_ = p.rules.Close() // there may be none
	p.rules = nil
}
