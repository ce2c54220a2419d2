// Command singerlake inspects, publishes and looks after a lake.
package main

import (
	"github.com/singerlake/singerlake/internal/command/lake"
	"github.com/singerlake/singerlake/internal/command/program"
)

func main() { program.Main(lake.Run) }
