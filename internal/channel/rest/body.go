package rest

import (
	"bytes"
	"cmp"
	"mime/multipart"
	"net/url"

	"chela/internal/channel"
)

// A Body is what a request carries. The zero value is nothing.
type Body struct {
	kind    string
	data    []byte
	hasFile bool
}

// Form returns fields as a web form sends them.
func Form(fields url.Values) Body {
	return Body{kind: "application/x-www-form-urlencoded", data: []byte(fields.Encode())}
}

// JSON returns data, which is JSON already.
func JSON(data []byte) Body { return Body{kind: "application/json", data: data} }

// Upload returns a multipart form of fields, and of a file in the field with the given name.
func Upload(fields url.Values, name string, file *channel.File) Body {
	// Writing to a buffer cannot fail.
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for field := range fields {
		_ = form.WriteField(field, fields.Get(field))
	}
	part, _ := form.CreateFormFile(name, cmp.Or(file.Name, "file"))
	_, _ = part.Write(file.Data)
	_ = form.Close()
	return Body{kind: form.FormDataContentType(), data: data.Bytes(), hasFile: true}
}
