package meta

// CopyRecords returns the part of a change that sets every record that another snapshot has.
func (s *Snapshot) CopyRecords(from *Snapshot) (changes []RecordChange) {
	for kind, records := range from.records {
		for name, record := range records {
			changes = append(changes, s.SetRecord(kind, name, record.Value))
		}
	}
	return changes
}
