"""CSV, XLSX, JSON and XML files, to headings and rows of text."""
