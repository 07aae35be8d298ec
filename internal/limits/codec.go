package limits

// Bounds on YAML that is not in our writer's layout, and so goes to yaml.v3.
const (
	// YAMLTokens is how many keys, values and marks between them a file may
	// hold; "key: value" is four. yaml.v3 spends up to 350 bytes on each.
	YAMLTokens = 1 << 17
	// YAMLTokenBytes gives a kind of file that may be larger than a Record
	// more of them: one for so many of its bytes.
	YAMLTokenBytes = 3
	// YAMLComment is how many tokens one comment counts as.
	YAMLComment = 4
	// AliasValues is how many values aliases may repeat, in all.
	AliasValues = 1 << 17

	TagDirectives = 8   // %TAG lines in a file
	TagDirective  = 128 // bytes in one of them
)
