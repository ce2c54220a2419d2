package lake

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/command/program"
	"github.com/singerlake/singerlake/internal/rebuild"
	"github.com/singerlake/singerlake/internal/storage"
)

func folder(arg string) string { return strings.TrimSuffix(storage.Canonical(arg), "/") }

func (l *lake) discover() *cobra.Command {
	return l.changing(&cobra.Command{
		Use: "discover [FOLDER]", Args: cobra.MaximumNArgs(1), Short: "Find the tables in storage that the catalog lacks, and register them",
		Long: `Scan the warehouse, or a folder, for Iceberg tables that the catalog lacks, and register each one's newest sound metadata.
A table is named after its folder, and its namespace after the folder above.`,
		Example: "  singerlake discover --dry-run\n  singerlake discover s3://bucket/lake/raw",
	}, func(ctx context.Context, args []string) error {
		own := l.catalog.Folder(l.settings.Namespace())
		options := rebuild.DiscoverOptions{Warehouse: strings.TrimSuffix(own, "/"+path.Base(own)), Namespace: l.settings.Namespace(), DryRun: l.dryRun, Progress: l.progress("reading tables")}
		if options.Folder = options.Warehouse; len(args) > 0 {
			options.Folder = folder(args[0])
		} else if own == "" {
			return errors.New("the settings name no folder for this catalog's tables; give one: singerlake discover s3://BUCKET/PREFIX")
		}
		l.Log.Status("listing " + options.Folder)
		found, err := rebuild.Discover(ctx, l.catalog, options)
		if err != nil {
			return err
		}
		rows := [][]string{{"TABLE", "REGISTERED METADATA"}}
		for _, d := range found {
			for _, line := range d.PassedOver {
				l.Log.Warn(d.Table + ": passed over " + line)
			}
			if d.Reason != "" {
				l.Log.Warn(d.Table + " is not registered: " + d.Reason)
			}
			rows = append(rows, []string{d.Table, cmp.Or(d.Metadata, "none")})
		}
		return l.report(found, func(out *page) {
			if len(found) == 0 {
				out.line("the catalog has every table under %s", options.Folder)
			} else {
				out.table(rows)
			}
		})
	})
}

func (l *lake) recover() *cobra.Command {
	var location string
	c := l.changing(&cobra.Command{
		Use: "recover TABLE", Args: cobra.ExactArgs(1), Short: "Rebuild a table whose metadata is lost, from its Parquet files alone",
		Long:    "Rebuild a table from its Parquet files alone. It copies the live rows into new files, and deletes nothing.\nIf the metadata files are still there, discover restores the table exactly.",
		Example: "  singerlake recover orders --dry-run",
	}, func(ctx context.Context, args []string) error {
		options := rebuild.RecoverOptions{Ident: l.ident(args[0]), Sizes: l.sizes(), DryRun: l.dryRun, Progress: l.progress("copying rows")}
		if own := l.catalog.Folder(options.Ident.Namespace); location != "" {
			options.Location = folder(location)
		} else if options.Location = own + "/" + iceberg.PathSegment(options.Ident.Name, 255); own == "" {
			return errors.New("the settings name no folder for this catalog's tables; give the table's with --location")
		}
		l.Log.Status("reading " + options.Location)
		done, err := rebuild.Recover(ctx, l.catalog, options)
		for _, line := range done.PassedOver {
			l.Log.Warn("passed over " + line)
		}
		if err != nil {
			return err
		}
		l.Log.Warn("files do not tell whether they were ever committed, so rows of a run that crashed or was rolled back may be among these; the table's STATE and history are not recovered")
		return l.report(done, func(out *page) {
			out.line("%s: %s of %s, from %s and %s", done.Table, program.Count(done.Rows, "row"), program.Count(int64(done.Versions), "schema version"),
				program.Count(int64(done.DataFiles), "data file"), program.Count(int64(done.DeleteFiles), "delete file"))
		})
	})
	c.Flags().StringVar(&location, "location", "", "the table's `folder`, if it is not the usual one")
	return c
}

func (l *lake) importFiles() *cobra.Command {
	return l.changing(&cobra.Command{
		Use: "import DIR", Args: cobra.ExactArgs(1), Short: "Load a python-singerlake lake or a target-singer-jsonl folder",
		Long:    "Load the .singer and .jsonl files under a folder or s3:// prefix, plain or compressed, in time order.\nA file that was imported before is passed over.",
		Example: "  singerlake import ./old-lake\n  singerlake import s3://bucket/singer --config lake.yaml",
	}, func(ctx context.Context, args []string) error {
		streams, err := rebuild.Import(ctx, l.catalog, rebuild.ImportOptions{
			Folder: folder(args[0]), Load: l.settings.Writer, KeepTapName: l.settings.TapNamed, DryRun: l.dryRun, Progress: l.progress("importing"),
		})
		if len(streams) == 0 {
			return err
		}
		rows := [][]string{{"STREAM", "TAP", "TABLE", "NEW FILES", "KNOWN FILES", "ROWS"}}
		for _, s := range streams {
			rows = append(rows, []string{s.Stream, s.Tap, s.Table, count(s.Files), count(s.Known), count(s.Rows)})
		}
		return errors.Join(err, l.report(streams, func(out *page) { out.table(rows) }))
	})
}
