"""Other verifiers: SILVER's and PROLEAD's files, and SILVER's verdicts."""
