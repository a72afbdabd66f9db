"""Operations: each checks the role, asks the rules and writes rows and events in one transaction."""
