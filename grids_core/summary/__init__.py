"""From the measures of single conditions to the tables of a study."""
