package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

const skillName = "flyway"

//go:embed skill.md
var skillText string

// The states of a skill.
const (
	skillInstalled = "installed"
	skillModified  = "installed (modified)"
	skillAbsent    = "not installed"
)

func (a *app) skillCommand() *cobra.Command {
	var target string
	cmd := &cobra.Command{
		Use:   "skill",
		Short: "Install the skill that teaches an agent to use flyway",
		Long: `The one skill, flyway, is written to <target>/flyway/SKILL.md.
A copy that differs from this version's is never deleted: it is renamed, and you are told.`,
		Example: "  flyway skill install\n  flyway skill install flyway --target .agents/skills\n  flyway skill list",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return ops.Usagef("expected list, install or uninstall") },
	}
	cmd.PersistentFlags().StringVar(&target, "target", "",
		"the `DIR` that holds skills (default: .claude/skills if .claude exists, else skills)")
	must(cmd.MarkPersistentFlagDirname("target"))

	list := &cobra.Command{
		Use:   "list",
		Short: "Say whether the skill is installed",
		Args:  cobra.MaximumNArgs(0),
		RunE: a.action(func(context.Context, []string) error {
			s, err := a.findSkill(target)
			return present(a, printSkills, skillList{[]skill{s}}, err)
		}),
	}
	changeCommand := func(use, short string, change func(skill) (skillChange, error)) *cobra.Command {
		return &cobra.Command{
			Use:       use,
			Short:     short,
			Args:      cobra.MaximumNArgs(1),
			ValidArgs: []string{skillName},
			RunE: a.action(func(_ context.Context, args []string) error {
				if len(args) > 0 && args[0] != skillName {
					return fmt.Errorf("unknown skill %q: the only one is %s", args[0], skillName)
				}
				s, err := a.findSkill(target)
				if err != nil {
					return err
				}
				r, err := change(s)
				return present(a, printSkillChange, r, err)
			}),
		}
	}
	cmd.AddCommand(
		list,
		changeCommand("install [name]", "Write the skill", a.installSkill),
		changeCommand("uninstall [name]", "Remove the skill", skill.uninstall),
	)
	return cmd
}

// A skill is the place of our skill, and what is there.
type skill struct {
	Name  string `json:"name"`
	Path  string `json:"path"`
	State string `json:"state"`
}

// findSkill looks for our skill in a folder of skills, or in the usual one if target is empty.
func (a *app) findSkill(target string) (skill, error) {
	w := &a.workspace
	if target == "" {
		target = "skills"
		if info, err := os.Stat(w.Path(".claude")); err == nil && info.IsDir() {
			target = ".claude/skills"
		}
	}
	s := skill{skillName, filepath.Join(w.Path(target), skillName, "SKILL.md"), skillAbsent}
	if err := refuseUnexpanded(ops.ExpandHome(target), w.Path(target)); err != nil {
		return s, err
	}
	info, err := os.Stat(s.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case err != nil:
		return s, err
	case !info.Mode().IsRegular():
		return s, fmt.Errorf("%s is not a regular file", s.Path)
	}
	data, err := w.ReadFile(s.Path)
	if err != nil {
		return s, err
	}
	// Line endings that git or an editor changed are no modification.
	ours, _ := ops.PlainText([]byte(skillText))
	found, _ := ops.PlainText(data)
	s.State = skillModified
	if found == ours {
		s.State = skillInstalled
	}
	return s, nil
}

func (a *app) installSkill(s skill) (skillChange, error) {
	r := skillChange{skill: skill{s.Name, s.Path, skillInstalled}, headline: "Installed"}
	if s.State == skillInstalled {
		r.headline = "Already installed:"
		return r, nil
	}
	if a.workspace.AmongRecords(s.Path) {
		return r, fmt.Errorf("%s would be among a murmuration's keys and records; name another --target", s.Path)
	}
	var err error
	if r.Kept, err = s.setAside(); err == nil {
		err = os.MkdirAll(filepath.Dir(s.Path), 0o777)
	}
	if err == nil {
		_, err = a.workspace.WriteOutput(s.Path, ops.FileKind{Name: "this skill"}, []byte(skillText))
	}
	if err != nil && r.Kept != "" {
		err = fmt.Errorf("%w; your modified copy is now %s", err, r.Kept)
	}
	return r, err
}

func (s skill) uninstall() (_ skillChange, err error) {
	r := skillChange{skill: skill{s.Name, s.Path, skillAbsent}, headline: "Uninstalled"}
	switch s.State {
	case skillAbsent:
		r.headline = "Nothing to remove, as it is not installed:"
	case skillModified:
		r.Kept, err = s.setAside()
	default:
		err = os.Remove(s.Path)
		// A link to the folder is the user's, and so is a folder that holds more.
		if info, statErr := os.Lstat(filepath.Dir(s.Path)); statErr == nil && info.IsDir() {
			_ = os.Remove(filepath.Dir(s.Path))
		}
	}
	return r, err
}

// setAside renames a modified copy, and returns its new path. No agent loads a file of that name.
func (s skill) setAside() (kept string, err error) {
	if s.State != skillModified {
		return "", nil
	}
	for n := 1; err == nil; n++ {
		kept = fmt.Sprintf("%s.%d.bak", s.Path, n)
		_, err = os.Lstat(kept)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(s.Path, kept)
	}
	if err != nil {
		return "", err
	}
	return kept, nil
}

type skillList struct {
	Skills []skill `json:"skills"`
}

func printSkills(p *printer, r skillList) {
	for _, s := range r.Skills {
		p.linef("%s  %s", s.Name, s.State)
		p.linef("  file: %s", s.Path)
	}
}

type skillChange struct {
	skill
	// Kept is where a modified copy went.
	Kept     string `json:"modifiedCopy,omitempty"`
	headline string
}

func printSkillChange(p *printer, r skillChange) {
	p.linef("%s %s", r.headline, r.Name)
	p.linef("  file: %s", r.Path)
	if r.Kept != "" {
		p.linef("The copy that was there was modified, or of another version. It is kept as %s", r.Kept)
	}
}
