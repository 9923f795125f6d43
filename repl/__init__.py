"""What a person sees: the command line, the shell, and results as text. Nothing here decides an answer."""
