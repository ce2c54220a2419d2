// Command library loads a file of Singer messages into a temporary lake, and reads it back, with
// no pipe and no other process.
//
//	go run ./examples/library examples/shop.singer
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/reader"
	"github.com/singerlake/singerlake/writer"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: library FILE")
	}
	folder, err := os.MkdirTemp("", "lake")
	if err == nil {
		err = errors.Join(run(context.Background(), folder, os.Args[1]), os.RemoveAll(folder))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, folder, file string) error {
	messages, err := os.Open(file)
	if err != nil {
		return err
	}
	defer messages.Close()
	lake, err := catalog.Open(ctx, catalog.Config{Warehouse: folder})
	if err != nil {
		return err
	}
	defer lake.Close()

	loaded, err := writer.Load(ctx, lake, messages, io.Discard, writer.Config{})
	if err != nil {
		return err
	}
	for _, stream := range loaded.Streams {
		fmt.Printf("loaded %d records into %s.%s\n", stream.Records, stream.Namespace, stream.Table)
	}

	replay, err := reader.New(lake, reader.Config{})
	if err != nil {
		return err
	}
	for message, err := range replay.Messages(ctx, nil) {
		if err != nil {
			return err
		}
		if message.Type == "RECORD" {
			fmt.Printf("%s: %s\n", message.Stream, message.Record)
		}
	}
	return nil
}
