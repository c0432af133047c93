//go:build unix

package main

import (
	"os"
	"strings"
	"unsafe"
)

// init blanks the token of each URL in the command line, which every user and
// every worker's program can read. It runs before anything keeps a part of one.
//
// On Unix, the strings of os.Args are the very memory that ps shows.
func init() {
	for i, argument := range os.Args {
		_, url, _ := strings.Cut(argument, "space://")
		if token, _, ok := strings.Cut(url, "@"); ok {
			os.Args[i] = strings.Clone(argument)
			copy(unsafe.Slice(unsafe.StringData(token), len(token)), strings.Repeat("x", len(token)))
		}
	}
}
