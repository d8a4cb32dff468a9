"""The scan_folder dataset."""
