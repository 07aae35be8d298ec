package store

// SetFault has fault called before each of d's file operations.
func (d *Dir) SetFault(fault func(op, name string) error) { d.tree.Fault = fault }
