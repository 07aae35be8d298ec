package gate

import "github.com/murmurations-ai/flyway-go/envelope"

// CarriesEnding reports whether the signal is an ending, or a notice that may enclose one.
func (s *Signal) CarriesEnding() bool {
	notice, _ := s.Body.(envelope.Notice)
	return s.IsEnding() || len(notice.Signals) > 0
}
