package telegram

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
)

// A request holds a call's parameters, in whichever encoding they came.
type request struct {
	params map[string]string // objects and lists as JSON
	files  map[string]*File
}

// number returns a parameter's value, or zero if it has none.
func (r request) number(name string) int64 {
	n, _ := strconv.ParseInt(r.params[name], 10, 64)
	return n
}

func readRequest(r *http.Request) (request, error) {
	req := request{params: map[string]string{}, files: map[string]*File{}}
	if err := r.ParseForm(); err != nil {
		return req, err
	}
	for name := range r.Form {
		req.params[name] = r.Form.Get(name)
	}
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType {
	case "application/json":
		return req, req.readJSON(r.Body)
	case "multipart/form-data":
		return req, req.readMultipart(r)
	}
	return req, nil
}

func (r request) readJSON(body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil || len(data) == 0 {
		return err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for name, raw := range fields {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		r.params[name] = value
	}
	return nil
}

func (r request) readMultipart(from *http.Request) error {
	parts, err := from.MultipartReader()
	if err != nil {
		return err
	}
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		if part.FileName() == "" {
			r.params[part.FormName()] = string(data)
		} else {
			r.files[part.FormName()] = &File{Name: part.FileName(), Data: data}
		}
	}
}
