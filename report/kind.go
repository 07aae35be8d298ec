package report

import "bytes"

// IsPage reports whether a file, or its first 64 KiB, is a page that [Write] wrote, in this
// version or an earlier one. It is for a program that must replace no other file with a report.
func IsPage(data []byte) bool {
	data = bytes.TrimLeft(data, "\ufeff \t\r\n")
	return bytes.HasPrefix(data, []byte("<!doctype html>")) &&
		bytes.Contains(data, []byte(`<p class="meta">Report to the board · `))
}
