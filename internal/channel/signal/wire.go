package signal

// What the daemon hands over, with only the fields that Chela reads. Times are
// Unix milliseconds, and a message is known by its author and timestamp.

type notification struct {
	delivery           // if nobody asked for it
	Result   *delivery `json:"result"` // for a subscription
}

type delivery struct {
	Account   string   `json:"account"`
	Envelope  envelope `json:"envelope"`
	Exception *struct {
		Type string `json:"type"`
	} `json:"exception"`
}

type envelope struct {
	SourceUUID   string       `json:"sourceUuid"`
	SourceNumber string       `json:"sourceNumber"` // empty if the sender hides it
	SourceName   string       `json:"sourceName"`
	Received     int64        `json:"serverReceivedTimestamp"`
	Data         *dataMessage `json:"dataMessage"`
	Edit         *editMessage `json:"editMessage"`
	Sync         struct {
		Sent *sentMessage `json:"sentMessage"`
	} `json:"syncMessage"`
}

// A sentMessage is something that another of the account's devices wrote.
type sentMessage struct {
	dataMessage
	DestinationUUID   string       `json:"destinationUuid"`
	DestinationNumber string       `json:"destinationNumber"`
	Edit              *editMessage `json:"editMessage"`
}

type editMessage struct {
	Target int64       `json:"targetSentTimestamp"` // of the message, or of its last edit
	Data   dataMessage `json:"dataMessage"`
}

type dataMessage struct {
	Timestamp   int64        `json:"timestamp"`
	Text        string       `json:"message"`
	Mentions    []mention    `json:"mentions"`
	Quote       *quote       `json:"quote"`
	Attachments []attachment `json:"attachments"`
	ViewOnce    bool         `json:"viewOnce"`
	Group       *struct {
		ID   string `json:"groupId"`
		Name string `json:"groupName"`
	} `json:"groupInfo"`

	Sticker  *struct{} `json:"sticker"`
	Payment  *struct{} `json:"payment"`
	Contacts []contact `json:"contacts"`
	Poll     *struct {
		Question string `json:"question"`
	} `json:"pollCreate"`
}

// A mention stands in the place of part of a text. It counts in UTF-16 units.
type mention struct {
	UUID   string `json:"uuid"`
	Number string `json:"number"`
	Start  int    `json:"start"`
	Length int    `json:"length"`
}

type quote struct {
	AuthorUUID   string       `json:"authorUuid"`
	AuthorNumber string       `json:"authorNumber"`
	Text         string       `json:"text"`
	Mentions     []mention    `json:"mentions"`
	Attachments  []attachment `json:"attachments"`
}

type attachment struct {
	ID   string `json:"id"` // the name of the daemon's copy
	Type string `json:"contentType"`
	Name string `json:"filename"`
	Size int64  `json:"size"`
}

type contact struct {
	Name struct {
		Given  string `json:"given"`
		Family string `json:"family"`
	} `json:"name"`
	Phones []struct {
		Number string `json:"value"`
	} `json:"phone"`
}
