package keyfile

// Ignoring returns the text of a .gitignore with the line that keeps the key out of git, as init adds it.
func Ignoring(text string) string {
	if hasLine(text) {
		return text
	}
	return string(withLine(text))
}
