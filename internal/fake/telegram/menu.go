package telegram

import (
	"encoding/json"
	"regexp"
	"unicode/utf8"
)

// A Command is an entry of the bot's menu.
type Command struct {
	Name string `json:"command"`
	Help string `json:"description"`
}

// Menu returns the commands that the bot last set.
func (s *Server) Menu() []Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.menu
}

func (s *Server) setMyCommands(req request) (any, *refusal) {
	var menu []Command
	if json.Unmarshal([]byte(req.params["commands"]), &menu) != nil {
		return nil, badRequest("can't parse commands JSON object")
	}
	if len(menu) > 100 {
		return nil, badRequest("BOT_COMMANDS_TOO_MUCH")
	}
	validName := regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	for _, c := range menu {
		if !validName.MatchString(c.Name) {
			return nil, badRequest("BOT_COMMAND_INVALID")
		}
		if c.Help == "" || utf8.RuneCountInString(c.Help) > 256 {
			return nil, badRequest("BOT_COMMAND_DESCRIPTION_INVALID")
		}
	}
	s.menu = menu
	return true, nil
}
