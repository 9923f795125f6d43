"""What lets a reader judge an estimate: the balance that its weights give, and how many episodes stand behind it."""
