package resource

// ProgramsDir is where a sandbox finds the programs of the built-in skills.
const ProgramsDir = SkillsDir + "/" + programsFolder

const programsFolder = ".bin"

// A Bundle is a skill that has no folder.
type Bundle struct {
	// Header is the start of its SKILL.md, with all of the front matter. Loading reads nothing else.
	Header string
	// Files returns the text of each file by its path, with the whole SKILL.md.
	Files func() map[string]string
	// Programs are its scripts, by name. They stay in [ProgramsDir] when another skill replaces this one.
	Programs map[string]string
}

// TextBundle returns a bundle whose only file is a SKILL.md.
func TextBundle(text string) Bundle {
	return Bundle{Header: text, Files: func() map[string]string { return map[string]string{skillFile: text} }}
}
