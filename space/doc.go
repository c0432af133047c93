// Package space defines a tuple space: typed entries that are written, read
// and taken by template.
//
// Everything goes through one method, [Space.Do], which applies a [Command]
// atomically. An embedded node, a remote cluster (package client) and the
// in-memory space of package spacetest all implement it. Most programs use
// the typed helpers built on it, such as [Write], [Take] and [ClaimOne], in
// which an entry is a struct.
//
// A template matches entries of its type and of that type's subtypes, highest
// priority first, then oldest first. Numbers compare by exact value, whatever
// their kind.
package space
