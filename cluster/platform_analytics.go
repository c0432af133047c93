package cluster

func (p *platform) addAnalytics() {
}
