package pods

// PeakMemory adds up, by container name, the most bytes that each running process has had resident.
func (n *Node) PeakMemory() (map[string]int64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	sums := map[string]int64{}
	for _, p := range n.pods {
		for _, c := range p.all() {
			if running := c.latest.Load(); running != nil && !running.Exited() {
				peak, err := running.PeakMemory()
				if err != nil {
					return nil, err
				}
				sums[c.spec.Name] += peak
			}
		}
	}
	return sums, nil
}
