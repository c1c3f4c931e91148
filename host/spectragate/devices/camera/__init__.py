"""GenICam cameras."""
