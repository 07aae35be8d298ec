package codec

func (w *writer) text(s string, _, _ int) { w.out = appendQuoted(w.out, s) }
