package cluster

func (p *platform) addActivity() {
}
