<?xml version="1.0" encoding="UTF-8"?>
<!-- The workflow of orders.yaml, run by the custom worker in custom.go. -->
<gs-deployment Name="orders">
    <Include id="space">gigaspace.xml</Include>
    <Association Type="requires" Name="GigaSpace" refid="space"/>

    <!-- This service names its template. -->
    <ServiceBean Name="Intake">
        <ImplementationClass>orders.Stepper</ImplementationClass>
        <Configuration>
            <Component Name="com.gigaspaces.grid.worker">
                <Parameter Name="temmplateClass" Value="new orders.Order(orders.State.NEW)"/>
            </Component>
        </Configuration>
        <Maintain>1</Maintain>
    </ServiceBean>

    <!-- This one takes what its handler was registered for. -->
    <ServiceBean Name="Fulfilment">
        <ImplementationClass>orders.Stepper</ImplementationClass>
        <Maintain>2</Maintain>
    </ServiceBean>
</gs-deployment>
