// Package conformance has only tests: one suite of what every space must do,
// run on spacetest, on one node and on three.
//
// Its numbered rules restate the JavaSpaces specifications, as Apache River
// 3.0.0 has them. Where this space differs on purpose, the rule says so and
// tests the difference; docs/space.md lists them.
package conformance
