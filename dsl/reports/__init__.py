"""What a report says: drawn from the journal, with the grounds of each estimate, and nothing about one episode."""
