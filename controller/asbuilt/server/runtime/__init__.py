"""What any controller needs: a process, a leader, queues, HTTP and logs."""
