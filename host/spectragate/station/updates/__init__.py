"""Changing a station's model: signed updates, checks of fitness, staging, probation, rollback."""
