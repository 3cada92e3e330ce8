package discord

import (
	"encoding/json"
	"regexp"
	"slices"
	"unicode/utf8"
)

// A Command is a slash command, or an option of one.
type Command struct {
	Type    int       `json:"type"`
	Name    string    `json:"name"`
	Help    string    `json:"description"`
	Options []Command `json:"options"`
}

// Menu returns the commands that the bot last set.
func (s *Server) Menu() []Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.menu
}

// Pick has a person use a command of the menu. text, if there is any, fills its first option.
func (s *Server) Pick(from, in ID, c Command, text string) {
	data := object{"type": 1, "name": c.Name}
	if text != "" {
		data["options"] = []object{{"type": c.Options[0].Type, "name": c.Options[0].Name, "value": text}}
	}
	s.mu.Change(func() { s.interact(from, in, 0, data) })
}

func (s *Server) setCommands(r *request) any {
	var menu []Command
	if json.Unmarshal(r.list, &menu) != nil || len(menu) > 100 || !validCommands(menu, 0, 1) {
		return invalidForm()
	}
	s.menu = menu
	return menu
}

func validCommands(commands []Command, types ...int) bool {
	const text = 3 // the only type of option that is played here
	validName := regexp.MustCompile(`^[-_\p{Ll}\p{Lo}\pN]{1,32}$`)
	var names []string
	for _, c := range commands {
		validHelp := c.Help != "" && utf8.RuneCountInString(c.Help) <= 100
		if !validName.MatchString(c.Name) || slices.Contains(names, c.Name) || !validHelp ||
			!slices.Contains(types, c.Type) || !validCommands(c.Options, text) {
			return false
		}
		names = append(names, c.Name)
	}
	return true
}
