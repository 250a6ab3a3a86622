"""What every stage needs: errors, outside tools, progress, and safe files."""
