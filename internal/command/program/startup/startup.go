// Package startup holds the garbage collector back while the program starts.
//
// A package below iceberg-go parses 30 MB worth of YAML as it is initialised, and a dozen
// collections would take a third of that time. Go initialises this package first, as it imports less.
package startup

import "runtime/debug"

var percent = debug.SetGCPercent(-1)

// Done lets the collector run.
func Done() { debug.SetGCPercent(percent) }
