"""One module for each workflow rule: read its inputs, call the library, write its output."""
