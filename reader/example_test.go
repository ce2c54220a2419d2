package reader_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/writer"
)

func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	lake, err := catalog.Open(ctx, catalog.Config{Warehouse: folder})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	r, err := reader.New(lake, reader.Config{})
	if err != nil {
		log.Fatal(err)
	}

	var state []byte
	for _, name := range []string{"Ada", "Grace"} {
		input := `{"type":"SCHEMA","stream":"users","key_properties":[],"schema":{"properties":{"name":{"type":"string"}}}}
{"type":"RECORD","stream":"users","record":{"name":"` + name + `"}}`
		if _, err := writer.Load(ctx, lake, strings.NewReader(input), io.Discard, writer.Config{}); err != nil {
			log.Fatal(err)
		}

		// Each replay sends only what is new since the last state.
		for m, err := range r.Messages(ctx, state) {
			switch {
			case err != nil:
				log.Fatal(err)
			case m.Type == "RECORD":
				fmt.Println(m.Stream, string(m.Record))
			case m.Type == "STATE":
				state = m.State
			}
		}
	}
	// Output:
	// users {"name":"Ada"}
	// users {"name":"Grace"}
}
