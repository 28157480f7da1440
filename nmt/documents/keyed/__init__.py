"""What the catalogues of apps share. Their messages stand under keys, and a file is edited in place, entry by entry."""
