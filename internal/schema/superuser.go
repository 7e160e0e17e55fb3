package schema

// Superuser cannot be granted: only a superuser has it. It guards whatever makes the server connect elsewhere.
const Superuser Permission = "SUPERUSER"
