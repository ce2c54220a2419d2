// Command target-iceberg loads Singer streams into Iceberg tables.
package main

import (
	"github.com/singerlake/singerlake/internal/command/program"
	"github.com/singerlake/singerlake/internal/command/target"
)

func main() { program.Main(target.Run) }
