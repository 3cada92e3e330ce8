package discord

import (
	"cmp"

	"chela/internal/state/chats"
)

// Discord's numbers for the parts of a message with buttons.
const (
	rowComponent = 1

	primaryStyle   = 1
	secondaryStyle = 2
)

type buttonRow struct {
	Type    int           `json:"type"`
	Buttons []buttonField `json:"components"`
}

type buttonField struct {
	Type     int    `json:"type"`
	Style    int    `json:"style"`
	Label    string `json:"label"`
	ID       string `json:"custom_id"`
	Disabled bool   `json:"disabled,omitempty"`
}

func buttonRows(buttons []chats.Button) []buttonRow {
	if len(buttons) == 0 {
		return nil
	}
	row := buttonRow{Type: rowComponent}
	for i, b := range buttons {
		style := secondaryStyle
		if i == 0 && b.Data != "" {
			style = primaryStyle
		}
		id := cmp.Or(b.Data, "-") // even a disabled button needs one
		row.Buttons = append(row.Buttons, buttonField{
			Type: button, Style: style, Label: b.Label, ID: id, Disabled: b.Data == "",
		})
	}
	return []buttonRow{row}
}
