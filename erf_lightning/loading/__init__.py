"""From the options to a cohort whose scans are in their stores."""
