package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

const skillName = "flyway"

const (
	// sharedSkills is read by Codex, Cursor, Copilot and Gemini CLI, but not by Claude Code.
	sharedSkills = ".agents/skills"
	// plainSkills is for a folder in which no agent is set up.
	plainSkills = "skills"
)

// agents has each folder that shows an agent to be in use. The skill goes in the folder
// "skills" there, if that exists, and otherwise where the agent looks as well.
var agents = []struct{ home, otherwise string }{
	{".claude", ".claude/skills"},
	{".agents", sharedSkills},
	{".codex", sharedSkills},
	{".cursor", sharedSkills},
	{".gemini", sharedSkills},
	{".github", ""}, // a repository has this without any agent
}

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
Without --target, it goes in the skills folder of each agent that is set up here.
A copy that differs from this version's is never deleted: it is renamed, and you are told.`,
		Example: "  flyway skill install\n  flyway skill install flyway --target .agents/skills\n  flyway skill list",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return ops.Usagef("expected list, install or uninstall") },
	}
	cmd.PersistentFlags().StringVar(&target, "target", "",
		"the `DIR` that holds skills (default: each agent's here, such as .claude/skills and .agents/skills)")
	must(cmd.MarkPersistentFlagDirname("target"))

	list := &cobra.Command{
		Use:   "list",
		Short: "Say whether the skill is installed",
		Args:  cobra.MaximumNArgs(0),
		RunE: a.action(func(context.Context, []string) error {
			var r skillList
			for _, folder := range a.foldersWithSkill(target) {
				s, err := a.findSkill(folder)
				if err != nil {
					return err
				}
				r.Skills = append(r.Skills, s)
			}
			return present(a, printSkills, r, nil)
		}),
	}
	changeCommand := func(use, short string, folders func(target string) []string, change skillStep) *cobra.Command {
		return &cobra.Command{
			Use:       use,
			Short:     short,
			Args:      cobra.MaximumNArgs(1),
			ValidArgs: []string{skillName},
			RunE: a.action(func(_ context.Context, args []string) error {
				if len(args) > 0 && args[0] != skillName {
					return fmt.Errorf("unknown skill %q: the only one is %s", args[0], skillName)
				}
				r, err := a.changeSkills(folders(target), change)
				r.unseen = target == "" && r.State == skillInstalled && len(a.agentFolders()) == 0
				return present(a, printSkillChanges, r, err)
			}),
		}
	}
	cmd.AddCommand(
		list,
		changeCommand("install [name]", "Write the skill", a.foldersForSkill, a.installSkill),
		changeCommand("uninstall [name]", "Remove the skill", a.foldersWithSkill, skill.uninstall),
	)
	return cmd
}

// agentFolders returns the folders of skills that the agents here read, each once.
func (a *app) agentFolders() (folders []string) {
	for _, agent := range agents {
		folder := agent.home + "/skills"
		if !a.hasFolder(folder) {
			folder = agent.otherwise
		}
		if a.hasFolder(agent.home) && folder != "" && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (a *app) hasFolder(name string) bool {
	info, err := os.Stat(a.workspace.Path(name))
	return err == nil && info.IsDir()
}

// foldersForSkill returns the folders in which the skill belongs, of which there is at least one.
func (a *app) foldersForSkill(target string) []string {
	if target != "" {
		return []string{target}
	}
	if folders := a.agentFolders(); len(folders) > 0 {
		return folders
	}
	return []string{plainSkills}
}

// foldersWithSkill is foldersForSkill, and also finds a copy from before an agent was set up.
func (a *app) foldersWithSkill(target string) []string {
	folders := a.foldersForSkill(target)
	if target == "" && folders[0] != plainSkills && a.hasFolder(plainSkills+"/"+skillName) {
		folders = append(folders, plainSkills)
	}
	return folders
}

// A skill is the place of our skill, and what is there.
type skill struct {
	Name  string `json:"name"`
	Path  string `json:"path"`
	State string `json:"state"`
}

// findSkill looks for our skill in a folder of skills.
func (a *app) findSkill(target string) (skill, error) {
	w := &a.workspace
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

// A skillStep installs or removes the skill in one place.
type skillStep func(skill) (skillChange, error)

// changeSkills takes a step in each folder. One that fails does not hold up the others.
func (a *app) changeSkills(folders []string, change skillStep) (skillChanges, error) {
	var done []skillChange
	var failed error
	for _, folder := range folders {
		// Each is looked at only in its turn, since it may be a link to an earlier one.
		s, err := a.findSkill(folder)
		var r skillChange
		if err == nil {
			r, err = change(s)
		}
		failed = errors.Join(failed, err)
		done = append(done, r)
	}
	if failed != nil {
		for _, r := range done {
			if r.Kept != "" {
				failed = fmt.Errorf("%w; your modified copy is now %s", failed, r.Kept)
			}
		}
	}
	return skillChanges{skillChange: done[0], Others: done[1:]}, failed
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

// skillChanges has the change in the first folder at its top, and those in any others.
type skillChanges struct {
	skillChange
	Others []skillChange `json:"others,omitempty"`
	// unseen is whether the skill went to the plain folder, for lack of an agent's.
	unseen bool
}

// AllWarnings implements [ops.Warner].
func (r skillChanges) AllWarnings() []string {
	if !r.unseen {
		return nil
	}
	return []string{"no agent is set up here, and yours may not look in " + plainSkills + "/. " +
		"Run this again with --target .claude/skills for Claude Code, or --target " + sharedSkills + " for others."}
}

func printSkillChanges(p *printer, r skillChanges) {
	printSkillChange(p, r.skillChange)
	for _, other := range r.Others {
		printSkillChange(p, other)
	}
}

func printSkillChange(p *printer, r skillChange) {
	p.linef("%s %s", r.headline, r.Name)
	p.linef("  file: %s", r.Path)
	if r.Kept != "" {
		p.linef("The copy that was there was modified, or of another version. It is kept as %s", r.Kept)
	}
}
