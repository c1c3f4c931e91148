"""What a station keeps in its folder, besides the journal and its calibrations."""
