package writer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/writer"
)

func ExampleLoad() {
	folder, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	ctx := context.Background()
	lake, err := catalog.Open(ctx, catalog.Config{Warehouse: folder})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()

	messages := strings.NewReader(`
{"type":"SCHEMA","stream":"users","key_properties":["id"],"schema":{"properties":{"id":{"type":"integer"},"name":{"type":"string"}}}}
{"type":"RECORD","stream":"users","record":{"id":1,"name":"Ada"}}
{"type":"RECORD","stream":"users","record":{"id":1,"name":"Ada Lovelace"}}
{"type":"STATE","value":{"users":1}}
`)
	result, err := writer.Load(ctx, lake, messages, os.Stdout, writer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	users := result.Streams[0]
	fmt.Printf("%s.%s: %d records, %d replaced\n", users.Namespace, users.Table, users.Records, users.Replaced)
	// Output:
	// {"users":1}
	// raw.users: 2 records, 1 replaced
}
