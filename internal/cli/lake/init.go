package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/internal/cli/program"
	"github.com/singerlake/singerlake/internal/cli/settings"
	"github.com/singerlake/singerlake/internal/storage"
	"github.com/singerlake/singerlake/internal/storage/postgres"
)

// initFlags are the flags of init that stand for a setting.
var initFlags = []struct{ flag, setting, usage string }{
	{"warehouse", "warehouse", "the `place` of the tables: a folder, or a bucket's address (default ./lake)"},
	{"catalog", "catalog.type", "the `kind` of catalog"},
	{"catalog-uri", "catalog.uri", "the catalog's `address`"},
	{"namespace", "default_target_schema", "the `name` that the tables are grouped under (default raw)"},
	{"tap-name", "tap_name", "the tap's `name`, if it is not that of its program"},
}

const postgresSource = "postgres"

var sources = []string{postgresSource, "other"}

// setup is one execution of init.
type setup struct {
	*lake
	draft                      *settings.Draft
	tap, set                   []string
	source                     string
	yes, force, check, noCheck bool
}

func (l *lake) initialize() *cobra.Command {
	s := &setup{lake: l, draft: settings.NewDraft()}
	c := &cobra.Command{
		Use:   "init [flags] [-- TAP [ARGUMENT...]]",
		Short: "Write singerlake.yaml, and try the catalog and the storage",
		Long: "Write singerlake.yaml, or the file that --config names, with the settings that suit a new lake.\n" +
			"On a terminal it asks for what the flags leave open. The words after -- are the tap's command.\n\n" +
			"It then tries the catalog and the storage, names any missing permission, and leaves nothing behind.",
		Example: "  singerlake init -- tap-github --config tap.json\n" +
			"  singerlake init --warehouse s3://my-bucket/lake --catalog glue --set s3.region=eu-west-1\n" +
			"  singerlake init --check",
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 0 && c.ArgsLenAtDash() != 0 {
				return errors.New("put -- before the tap's command")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			s.tap = args
			return s.run(c)
		},
	}
	flags := c.Flags()
	flags.SortFlags = false
	writing := []string{"source", "set", "force", "dry-run", "no-check"}
	for _, f := range initFlags {
		if d, _ := settings.Find(f.setting); d.Choices != nil {
			f.usage += ": " + strings.Join(d.Choices, ", ")
		}
		flags.String(f.flag, "", f.usage)
		writing = append(writing, f.flag)
	}
	flags.StringVar(&s.source, "source", "", "the `kind` of source: postgres or other (default: by the tap's name)")
	flags.StringArrayVar(&s.set, "set", nil, "any other setting, as `NAME=VALUE`; can repeat")
	flags.BoolVarP(&s.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&s.force, "force", false, "replace the file if it exists")
	flags.BoolVar(&l.dryRun, "dry-run", false, "print the file, and change nothing")
	flags.BoolVar(&s.noCheck, "no-check", false, "only write the file")
	flags.BoolVar(&s.check, "check", false, "only try the catalog and the storage, with the settings as they are")
	for _, flag := range writing {
		c.MarkFlagsMutuallyExclusive("check", flag)
	}
	return c
}

func (s *setup) run(c *cobra.Command) error {
	if s.check {
		if len(s.tap) > 0 {
			return program.Usagef("--check writes no file, so it takes no tap")
		}
		return s.try(c.Context())
	}
	name, err := s.fileName()
	if err != nil {
		return err
	}
	if err := s.takeFlags(c); err != nil {
		return program.Usagef("%w", err)
	}
	if _, err := os.Lstat(name); err == nil && !s.force && !s.dryRun {
		return fmt.Errorf("%s exists; edit it and run `singerlake init --check`, or pass --force to replace it", name)
	}
	if s.CanAsk() && !s.yes {
		if err := s.interview(); err != nil {
			return err
		}
	}
	if err := s.complete(); err != nil {
		return program.Usagef("%w", err)
	}
	if err := s.write(name); err != nil || s.dryRun {
		return err
	}
	return s.conclude(c.Context(), name)
}

// fileName returns the file to write. ENV may stand beside it, to give the trial its secrets.
func (s *setup) fileName() (string, error) {
	files := slices.DeleteFunc(slices.Clone(s.Configs()), func(source string) bool { return source == settings.Env })
	if len(files) == 0 && len(s.Configs()) > 0 {
		return "", program.Usagef("--config ENV needs the file beside it, as in --config %s", settings.DefaultFile)
	} else if len(files) == 0 {
		return settings.DefaultFile, nil
	}
	extension := strings.ToLower(filepath.Ext(files[0]))
	if len(files) > 1 || extension != ".yaml" && extension != ".yml" {
		return "", program.Usagef(
			"--config names the one file to write, which ends in .yaml; a tap's own goes after --",
		)
	}
	return files[0], nil
}

func (s *setup) takeFlags(c *cobra.Command) error {
	if s.source != "" && !slices.Contains(sources, s.source) {
		return fmt.Errorf("--source is %q; use %s", s.source, strings.Join(sources, " or "))
	}
	pairs := slices.Clone(s.set)
	for _, f := range initFlags {
		if value := c.Flag(f.flag).Value.String(); value != "" {
			pairs = append(pairs, f.setting+"="+value)
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" {
			return errors.New("--set takes NAME=VALUE")
		}
		if err := s.draft.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}

// likelyCatalog returns the kind of catalog that usually goes with the other settings.
func (s *setup) likelyCatalog() string {
	switch uri, warehouse := s.draft.Get("catalog.uri"), s.draft.Get("warehouse"); {
	case strings.HasPrefix(uri, "http") || s.draft.Get("catalog.flavor") != "":
		return string(catalog.REST)
	case postgres.IsAddress(uri):
		return string(catalog.Postgres)
	case uri != "" || storage.IsLocal(warehouse):
		return string(catalog.SQLite)
	case strings.HasPrefix(warehouse, "s3"):
		return string(catalog.Glue)
	}
	return string(catalog.REST)
}

// likelySource goes by the tap's name and the first words of its command, of which a launcher may take some.
func (s *setup) likelySource() string {
	words := append([]string{s.draft.Get("tap_name")}, s.tap...)
	if slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(strings.ReplaceAll(filepath.Base(word), "_", "-"), "tap-postgres")
	}) {
		return postgresSource
	}
	return "other"
}

// complete adds what we recommend to what the user gave.
func (s *setup) complete() error {
	d := s.draft
	d.Recommend("catalog.type", s.likelyCatalog(), "")
	if d.Get("catalog.type") == string(catalog.SQLite) {
		d.Recommend("warehouse", "./lake", "")
	}
	d.Recommend("default_target_schema", "raw", "It groups the tables, as a schema does in a database.")
	d.Recommend("on_type_change", "widen", "With widen, queries go on finding a property in one column.")
	d.Recommend("run_log", "true", "With it, singerlake status knows of loads through a pipe too.")
	if cmp.Or(s.source, s.likelySource()) == postgresSource {
		d.Recommend("on_missing_property", "keep", "PostgreSQL's log leaves out large values that did not change.")
		d.Recommend("sequence_by", "_sdc_lsn", "With it, a change that the log sends again does no harm. "+
			"Remove it if no stream is LOG_BASED. See docs/mirroring.md for the tap's own settings.")
	}
	d.Suggest("streams", `[{name: orders, partition_by: ["month(placed_at)"], columns: [{name: email, pii: drop}]}]`,
		"Settings for single streams, such as partitions and rules for personal data.")
	if len(s.tap) == 0 {
		return nil
	}
	return d.SetList("tap.command", s.tap)
}

// write first reads the draft as run will.
func (s *setup) write(name string) error {
	text := s.draft.YAML()
	parsed, err := settings.Parse(name, text)
	if s.settings = parsed; err == nil && len(s.tap) > 0 {
		err = s.nameTap(s.tap)
	}
	if err != nil {
		return program.Usagef("%w", err)
	}
	if s.dryRun {
		_, err := s.Stdout.Write(text)
		return err
	}
	mode, note := fs.FileMode(0o666), ""
	if strings.Join(parsed.Secrets, "") != "" || len(parsed.Catalog.Properties) > 0 {
		mode, note = 0o600, "; it may hold a secret, so only you can read it, and it must stay out of version control"
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if s.force { // a new file, as the old one may be open to others
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	s.Log.Info("wrote " + name + note)
	return nil
}

// conclude tries the lake, and says what to type next.
func (s *setup) conclude(ctx context.Context, name string) (err error) {
	if s.noCheck {
		_, err = s.Settings() // from which the log takes --config
	} else {
		err = s.try(ctx)
	}
	if err != nil {
		return err
	}
	if len(s.tap) == 0 {
		s.Log.Info(fmt.Sprintf("next, load a tap with `singerlake run` followed by -- and the tap's command, "+
			"or pipe it into target-iceberg with %s as its --config", name))
		return nil
	}
	if _, err := exec.LookPath(s.tap[0]); err != nil {
		s.Log.Warn(fmt.Sprintf("there is no program %q here yet; install the tap, or give its path", s.tap[0]))
	}
	s.Log.Info("next, load the tap with `singerlake run`")
	return nil
}
