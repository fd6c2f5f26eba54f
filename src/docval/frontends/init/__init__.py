"""`docval init`: looks at a project, without running any of it, and proposes its settings."""
