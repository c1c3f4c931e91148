"""What can be asked of a station. Each operation is one record, with one function."""
