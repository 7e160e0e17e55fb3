package supervisor

// spareCores does nothing: macOS cannot keep a process off a core.
func (s *Supervisor) spareCores(*process) {}
