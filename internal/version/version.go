// Package version holds the release number of the programs.
package version

// Number is set by the release build.
var Number = "0.1.0-dev"
