package main

import (
	"io"
	"os"

	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// openInput opens a file or, for "-", the standard input.
func openInput(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	return os.Open(name)
}

// readText reads SQL or a rule, as openInput finds it. It stops well past the
// limit of either, so that what it cuts short is then refused as too large.
func readText(name string) (string, error) {
	file, err := openInput(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, descriptor.MaxSize))
	return descriptor.Text(data), err
}
