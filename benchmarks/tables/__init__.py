"""The default table model beside its peers, on real tables."""
