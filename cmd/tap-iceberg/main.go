// Command tap-iceberg replays Iceberg tables as Singer streams.
package main

import (
	"github.com/singerlake/singerlake/internal/command/program"
	"github.com/singerlake/singerlake/internal/command/tap"
)

func main() { program.Main(tap.Run) }
