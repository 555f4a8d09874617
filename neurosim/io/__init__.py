"""Networks and recordings in files, and in other libraries' forms."""
