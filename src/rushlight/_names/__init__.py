"""How names become public: publishing, lazy loading, looked-up and former names, and the launcher."""
